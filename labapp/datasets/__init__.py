"""Pictures from files: labelled datasets in their usual layouts, folders and videos."""
