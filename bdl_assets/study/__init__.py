"""What all studies share: the study file's loader, cells, and the StudyKind protocol."""
