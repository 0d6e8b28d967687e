"""One reader for flat tables: ``formats`` gives the cells, and the other modules their meaning."""
