"""Long work on files, which runs in a process of its own: training, evaluating, auditing, hardening and importing."""
