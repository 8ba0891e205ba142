"""Requirements on a unit's inputs and outputs, judged on the steps that a replay observed."""
