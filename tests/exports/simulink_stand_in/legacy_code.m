function def = legacy_code(action, def)
% The fields are those of the real tool's specification.
if strcmp(action, 'initialize')
    def = struct('SFunctionName', '', 'InitializeConditionsFcnSpec', '', 'OutputFcnSpec', '', ...
        'StartFcnSpec', '', 'TerminateFcnSpec', '', 'HeaderFiles', {{}}, 'SourceFiles', {{}}, ...
        'HostLibFiles', {{}}, 'TargetLibFiles', {{}}, 'IncPaths', {{}}, 'SrcPaths', {{}}, ...
        'LibPaths', {{}}, 'SampleTime', 'inherited', 'Options', struct());
else
    assert(isequal(fieldnames(def), fieldnames(legacy_code('initialize'))));
    note(action, def, pwd);
end
end
