function set_param(varargin)
note('set_param', varargin{:});
end
