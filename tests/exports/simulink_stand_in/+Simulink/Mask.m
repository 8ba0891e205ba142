classdef Mask < handle
    properties
        Description
        Display
    end
    methods
        function addParameter(~, varargin)
            parameter = struct(varargin{:});
            value = eval(parameter.Value);
            note('addParameter', parameter, class(value), double(typecast(value(:)', 'uint8')));
        end
        function set.Display(~, code)
            disp = @(text) note('disp', text);
            port_label = @(varargin) note('port_label', varargin{:});
            eval(code);
        end
    end
    methods (Static)
        function mask = create(~)
            mask = Simulink.Mask();
        end
    end
end
