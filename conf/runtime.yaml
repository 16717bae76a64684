# Hydra's own settings.
hydra:
  run:
    dir: outputs/${now:%Y-%m-%d}/${now:%H-%M-%S-%f} # the same command on the same folder continues the run
  sweep:
    dir: multirun/${now:%Y-%m-%d}/${now:%H-%M-%S-%f} # likewise for a sweep
  # Hydra would write these before we can check that the folder holds the same work.
  output_subdir: null
  job_logging: {version: 1, disable_existing_loggers: false, root: null, handlers: null}
  hydra_logging: {root: null} # leaves Python's logging as it is
  help:
    template: |
      Train one run, or a sweep with -m. Settings are KEY=VALUE.

        python train.py model=pilotnet data=udacity data.root=DIR
        python train.py -m model=pilotnet,jnet,st_lstm seed=0,1,2 data=sullychen data.root=DIR
        python train.py -m experiment=st_lstm_bo data.root=DIR hydra.sweeper.acquisition=ei
        python train.py -m experiment=depth_grid data.root=KITTI_RAW data.eval_root=KITTI_2015
        python train.py -m hydra/sweeper=gp model=jnet 'optimizer.lr=tag(log,interval(1e-5,1e-2))'

      Steering
        model=       pilotnet (default), jnet, st_lstm, motion_net, resnet_steering, lane_net
        data=        synthetic_road (default), sullychen, udacity, udacity_sim, donkey, steering_csv,
                     labelled_names, video_log, synthetic_track
        augment=     none (default), mirror, mirror_light, recovery
        loss=        mse (default), l1, huber
        experiment=  steering_drive, steering_paper, steering_best, steering_single_frame;
                     with -m: st_lstm_bo, acquisition_study, st_lstm_nas
      Depth
        model=       vgg_aspp, vgg, resnet_depth, frozen_depth
        data=        synthetic_stereo (default), kitti, stereo_folder, stereo_video
        augment=     stereo (default), stereo_zoom, stereo_mirror, none
        loss=        stereo (default), hinted
        experiment=  depth_paper, depth_best, depth_resnet, depth_laptop_start;
                     with -m: depth_grid, depth_bo, depth_laptop_grid
      Both
        logger=          wandb (default; offline until logger.mode=online), csv, tensorboard
        optimizer=       adamw (default), adam, sgd, rmsprop
        callbacks=       none (default), lr_monitor
        schedule=        constant, halving, cosine
        debug=           one_batch, overfit, profile
        hydra/sweeper=   basic (a grid), gp (a search)
        hydra/launcher=  basic, joblib, submitit_slurm
        seed, optimizer.lr, trainer.max_epochs, data.batch_size, data.height, data.width
        monitor=METRIC chooses checkpoints and winners; init_from=RUN starts from trained weights
        hydra.run.dir=DIR or hydra.sweep.dir=DIR: where the work goes, or continues

      --cfg job prints every setting, --config-dir DIR adds your own configs, and --hydra-help
      lists Hydra's flags. `roadsweep --help` lists the commands for data, reports and models.
