"""Taking one stored fit out of the warehouse: its predictions, torch modules and chains."""
