# Each target builds .venv first if it has to. ARGS adds settings to every training command of a paper target.
PYTHON ?= python3
BIN := .venv/bin
TRAIN := $(BIN)/python train.py
READY := .venv/.installed

.PHONY: install demo test notebook lint bench paper-steering paper-depth

install: $(READY)

$(READY): pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet --editable '.[slurm,export,pretrained,dashboard,tensorboard,dev]'
	touch $@

demo: $(READY)
	$(TRAIN) -m hydra/sweeper=gp model=st_lstm data.height=16 data.width=48 data.batch_size=25 trainer.max_epochs=4 \
		trainer.limit_train_batches=24 model.layers=2 'model.maps1=choice(4,8,16)' 'model.dropout=interval(0,0.5)' \
		'optimizer.lr=tag(log,interval(1e-4,1e-2))' hydra.sweeper.n_trials=10 \
		hydra.sweep.dir=multirun/demo/steering
	$(TRAIN) -m experiment=depth_grid data=synthetic_stereo data.height=32 data.width=96 data.batch_size=4 \
		trainer.max_epochs=5 loss.alpha_lr=0.25,1.0 loss.alpha_ds=0.5,1.0 hydra.sweep.dir=multirun/demo/depth
	@printf '\nReports, on synthetic data:\n'; ls "$$PWD"/multirun/demo/*/report.html

test: $(READY)
	$(BIN)/pytest --numprocesses=2 --dist=loadgroup

notebook: $(READY)
	PATH="$$PWD/$(BIN):$$PATH" $(BIN)/jupyter execute examples/sweep.ipynb

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(READY)
	$(BIN)/python -m benchmarks.training
	$(BIN)/python -m benchmarks.commands
	$(BIN)/python -m benchmarks.inference
	$(BIN)/python -m benchmarks.precision
	$(BIN)/python -m benchmarks.report
	$(BIN)/python -m benchmarks.driving

# SCALE=full is the paper. SCALE=laptop keeps its shape with small images, short runs and fewer repeats.
SCALE ?= full
OUT ?= multirun/$@-$(SCALE)
require = $(if $($(1)),,$(error $(2)))
CHECK = $(call require,DATA,Add DATA=DIR with the recordings)$(if $(filter full laptop,$(SCALE)),,$(error SCALE is full or laptop))

STEERING_laptop := data.height=16 data.width=48 data.max_rows=4000 trainer.max_epochs=3
STUDY_laptop := 'hydra.sweeper.study_seeds=[0,1]' hydra.sweeper.n_trials=8
STEERING = data=$(or $(FORMAT),sullychen) "data.root=$$DATA" $(STEERING_$(SCALE)) $(ARGS)
BASELINES = -m experiment=steering_paper model=pilotnet,jnet,st_lstm seed=0,1,2 $(STEERING)

paper-steering: $(READY)
	$(CHECK)
	$(TRAIN) $(BASELINES) "hydra.sweep.dir=$(OUT)/baselines"
	$(TRAIN) $(BASELINES) retrain=true "hydra.sweep.dir=$(OUT)/retrained"
	$(TRAIN) -m experiment=acquisition_study hydra.sweeper.retrain=true $(STUDY_$(SCALE)) $(STEERING) \
		"hydra.sweep.dir=$(OUT)/search"
	$(BIN)/roadsweep report "$(OUT)"

DEPTH_laptop := data.height=64 data.width=128 data.batch_size=4 data.max_val_pairs=50 trainer.max_steps=150

paper-depth: $(READY)
	$(CHECK)$(call require,EVAL,Add EVAL=DIR with KITTI stereo 2015)
	$(TRAIN) -m experiment=depth_grid data=$(or $(FORMAT),kitti) "data.root=$$DATA" "data.eval_root=$$EVAL" \
		$(DEPTH_$(SCALE)) $(ARGS) "hydra.sweep.dir=$(OUT)"
