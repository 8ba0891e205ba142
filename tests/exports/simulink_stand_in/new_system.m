function handle = new_system()
handle = 1;
end
