"""The same training in other tools. Each `prepare` compiles, and returns the call to be timed."""
