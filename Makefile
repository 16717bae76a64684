# Each target first installs what it needs into .venv. TORCH=cpu chooses PyTorch's CPU build when .venv is made.
# ARGS adds settings to every training command of a paper target.
PYTHON ?= python3
BIN := .venv/bin
TRAIN := $(BIN)/python train.py
CORE := .venv/.core-installed
READY := .venv/.installed
DEMO := outputs/demo

.PHONY: install demo pictures test notebook tutorial lint api bench paper-steering paper-depth

install: $(READY)

# torchvision comes along with the CPU build, because the one that an extra would fetch from PyPI cannot run beside it.
$(CORE): pyproject.toml
	$(if $(filter-out cpu,$(TORCH)),$(error TORCH is cpu, or left out))
	$(PYTHON) -m venv .venv
	$(if $(TORCH),$(BIN)/pip install --quiet torch torchvision --index-url https://download.pytorch.org/whl/cpu)
	$(BIN)/pip install --quiet --editable .
	touch $@

$(READY): $(CORE)
	$(BIN)/pip install --quiet --editable '.[slurm,export,pretrained,dashboard,tensorboard,dev]'
	touch $@

demo: $(CORE)
	@printf '\n== 1 of 3: a search that ends with a verdict, on a synthetic road\n'
	$(TRAIN) -m hydra/sweeper=gp model=st_lstm model.layers=2 data.height=16 data.width=48 data.batch_size=25 \
		'model.maps1=choice(4,8,16)' 'model.dropout=interval(0,0.5)' 'optimizer.lr=tag(log,interval(1e-4,1e-2))' \
		trainer.max_epochs=4 trainer.limit_train_batches=24 hydra.sweeper.n_trials=10 hydra.sweeper.leaders=1 \
		hydra.sweep.dir=$(DEMO)/search
	@printf '\n== 2 of 3: a model that drives a synthetic track\n'
	$(TRAIN) experiment=steering_drive data=synthetic_track hydra.run.dir=$(DEMO)/driver
	$(BIN)/roadsweep drive $(DEMO)/driver --km 2 --video-seconds 30 --out $(DEMO)/drive
	@printf '\n== 3 of 3: a grid over the depth loss, on synthetic stereo pairs\n'
	$(TRAIN) -m experiment=depth_grid data=synthetic_stereo data.height=32 data.width=96 data.batch_size=4 \
		optimizer.lr=0.0003 trainer.max_epochs=2 loss.alpha_lr=0.25,1.0 loss.alpha_ds=0.5,1.0 \
		hydra.sweep.dir=$(DEMO)/depth
	@printf '\nAll of this was on synthetic data. Open these, then go on with docs/tutorial.md:\n'
	@printf '  %s\n' $(DEMO)/search/report.html $(DEMO)/drive/driving.mp4 $(DEMO)/depth/report.html

# The README's pictures, from the results of `make demo`. Needs Chromium.
pictures: $(READY)
	$(BIN)/python scripts/readme_pictures.py $(DEMO)

test: $(READY)
	$(BIN)/pytest --numprocesses=2 --dist=loadgroup

notebook: $(READY)
	PATH="$$PWD/$(BIN):$$PATH" $(BIN)/jupyter execute examples/sweep.ipynb

tutorial: $(READY)
	$(BIN)/python scripts/follow_tutorial.py

api: $(CORE)
	$(BIN)/python scripts/api_reference.py > docs/api.md

lint: $(READY)
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/python scripts/api_reference.py | diff docs/api.md - || { echo 'docs/api.md is stale: run `make api`.'; false; }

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

paper-steering: $(CORE)
	$(CHECK)
	$(TRAIN) $(BASELINES) "hydra.sweep.dir=$(OUT)/baselines"
	$(TRAIN) $(BASELINES) retrain=true "hydra.sweep.dir=$(OUT)/retrained"
	$(TRAIN) -m experiment=acquisition_study hydra.sweeper.retrain=true $(STUDY_$(SCALE)) $(STEERING) \
		"hydra.sweep.dir=$(OUT)/search"
	$(BIN)/roadsweep report "$(OUT)"

DEPTH = data=$(or $(FORMAT),kitti) "data.root=$$DATA" "data.eval_root=$$EVAL" $(ARGS)

paper-depth: $(CORE)
	$(CHECK)$(call require,EVAL,Add EVAL=DIR with KITTI stereo 2015)
ifeq ($(SCALE),laptop)
	$(TRAIN) experiment=depth_laptop_start $(DEPTH) "hydra.run.dir=$(OUT)-start"
	$(TRAIN) -m experiment=depth_laptop_grid "init_from=$(OUT)-start" $(DEPTH) "hydra.sweep.dir=$(OUT)"
else
	$(TRAIN) -m experiment=depth_grid $(DEPTH) "hydra.sweep.dir=$(OUT)"
endif
