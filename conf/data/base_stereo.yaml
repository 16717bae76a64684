# What every stereo data set shares. docs/stereo-data.md explains the layouts and the scoring.
_target_: roadsweep.depth.data.StereoData

name: ??? # a label for runs and reports, which each format's own file sets
root: ??? # the folder of the training pairs
synthetic: false # true for generated data: results then say so, and it takes no root

calibration: null # for unrectified pairs: the rig's OpenCV calibration file, which also gives the camera
crop_top: 0 # shares of the height to cut off after rectifying, such as the sky
crop_bottom: 0 # or a bonnet

batch_size: 8 # pairs in a training step
height: 256 # of the network's input; both must be multiples of 32, or of 128 for model=vgg
width: 512
hints: false # loss=hinted sets this: training pairs then come with disparities from semi-global matching

val_fraction: 0.1 # held out as whole clips, or the end of one if none is small enough; unused beside a val folder
folds: null # K validates on a Kth of the clips in turn, or on long blocks of fewer than K, in place of val_fraction
max_val_pairs: 200 # of those, how many are scored after each epoch

eval_root: null # the test scenes; without them there are no test scores
# eval_root is KITTI stereo 2015; eigen: KITTI raw with laser scans; annotated: with annotated depth maps; null: no test
protocol: kitti2015
eval_list: null # for eigen and annotated: the test frames; null looks for eigen_test_files.txt in eval_root
laser_cap_m: 80 # laser points further away are not scored
laser_crop: garg # the part of the image that is scored: garg, eigen or null

focal_px: null # of the pairs, in pixels as they are stored; null: from calibration files, or KITTI's for its own images
baseline_m: null # the distance between the two cameras; set it with focal_px, or alone beside a calibration
# Test scenes from another camera, with no calibration files, take +data.eval_focal_px=… +data.eval_baseline_m=…

skip_damaged: false # true: leave out damaged, missing and mismatched images, and count them in the result
check_geometry: true # false: swapped or unrectified pairs are a warning instead of an error
