"""What a learner keeps."""
