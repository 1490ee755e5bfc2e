"""How numbers, tests, rules and reasons print, and how a typed test is read."""
