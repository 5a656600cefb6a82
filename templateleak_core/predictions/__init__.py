"""Read predictions as people bring them, and match them to a split's pages and classes."""
