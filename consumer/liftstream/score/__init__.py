"""Score: assignments and published models in; an uplift score for each metric out."""
