function add_block(varargin)
note('add_block', varargin{:});
end
