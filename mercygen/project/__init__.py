"""Settings, the manifest, and a folder of generated code."""
