"""What travels between a unit and the outside: the node's frames, our CAN layout and the user's bus."""
