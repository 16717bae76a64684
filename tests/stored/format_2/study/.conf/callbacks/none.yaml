# Lightning callbacks by name. Add any: +callbacks.NAME._target_=pytorch_lightning.callbacks.CLASS
{}
