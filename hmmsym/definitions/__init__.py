"""What a user names: the activation, the loss and the teacher, and the checks on each."""
