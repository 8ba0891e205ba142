function note(varargin)
% Record one call.
global calls
calls{end + 1} = varargin;
end
