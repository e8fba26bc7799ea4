"""What observed transitions prove, with no model."""
