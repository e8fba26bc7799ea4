"""How a quantity is declared, and how its work is shared and scheduled."""
