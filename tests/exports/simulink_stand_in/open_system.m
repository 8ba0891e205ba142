function open_system(varargin)
note('open_system', varargin{:});
end
