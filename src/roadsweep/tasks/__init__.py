"""What is trained: LightningModules, augmentation and learning-rate schedules."""
