"""Which version serves: the gate, and the decisions that move the champion."""
