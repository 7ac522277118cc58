"""Pictures of plain arrays, and the style that all pictures share. It knows no model."""
