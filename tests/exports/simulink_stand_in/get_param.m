function name = get_param(~, ~)
name = 'untitled';
end
