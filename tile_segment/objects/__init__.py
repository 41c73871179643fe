"""AS-Net: which object each point belongs to."""
