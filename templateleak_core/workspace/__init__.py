"""Everything that TemplateLeak writes for itself: caches, uploads and saved work."""
