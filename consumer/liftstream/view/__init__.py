"""One view of results and health: for the page, its JSON, reports and the terminal."""
