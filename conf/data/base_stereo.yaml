# What every stereo data set shares. docs/stereo-data.md explains the layouts and the scoring.
_target_: roadsweep.depth.data.StereoData

name: ??? # a label for runs and reports, which each format's own file sets
root: ??? # the folder of the training pairs
synthetic: false # true for generated data: results then say so, and it takes no root

batch_size: 8 # pairs in a training step
height: 256 # of the network's input; both must be multiples of 32, or of 128 for model=vgg
width: 512
hints: false # loss=hinted sets this: training pairs then come with disparities from semi-global matching

val_fraction: 0.1 # held out as whole clips, or as the end of a clip when none is small enough
folds: null # K validates on a Kth of the clips in turn, or on long blocks of fewer than K, in place of val_fraction
max_val_pairs: 200 # of those, how many are scored after each epoch

eval_root: null # the test scenes; without them there are no test scores
# eval_root is KITTI stereo 2015; eigen: KITTI raw with laser scans; annotated: with annotated depth maps; null: no test
protocol: kitti2015
eval_list: null # for eigen and annotated: the test frames; null looks for eigen_test_files.txt in eval_root
laser_cap_m: 80 # laser points further away are not scored
laser_crop: garg # the part of the image that is scored: garg, eigen or null

focal_px: null # of the pairs, in pixels as they are stored; null: from calibration files, or KITTI's for its own images
baseline_m: null # the distance between the two cameras; set it together with focal_px
# Test scenes from another camera, with no calibration files, take +data.eval_focal_px=… +data.eval_baseline_m=…

skip_damaged: false # true: leave out damaged, missing and mismatched images, and count them in the result
check_geometry: true # false: swapped or unrectified pairs are a warning instead of an error
