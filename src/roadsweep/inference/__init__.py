"""Using a trained model: loading it, scoring it again, predicting with it and exporting it. No Lightning."""
