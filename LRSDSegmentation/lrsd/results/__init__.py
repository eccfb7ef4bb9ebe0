"""From fitted organs to masks, lesions, figures and files."""
