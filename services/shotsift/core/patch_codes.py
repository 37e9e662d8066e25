"""The layout of a frame's patch codes, which extractors write and searches read.

A code is the signs of a patch's difference from the frame's mean patch, along fixed axes, with a
scale that makes products with it unbiased, as in Gao and Long's RaBitQ. A *fine* record has a
second bit for each axis, and a *coarse* one is its first COARSE_BYTES.
"""

# Other axes or another layout need another name.
LAYER_NAME = "patches-1"
PATCHES, WIDTH, AXES = 196, 768, 384
CODE_BYTES = AXES // 8
# A bar is stored as a multiple of this.
BAR_STEP = 0.001

# Where each part starts. The record opens with two float32: the steps of the mean and the scales.
MEAN_AT = 8
BARS_AT = MEAN_AT + WIDTH
# Each plane has a byte of scale for each patch, and then the patches' bits.
FIRST_PLANE_AT = BARS_AT + PATCHES
PLANE_BYTES = PATCHES * (1 + CODE_BYTES)
COARSE_BYTES = FIRST_PLANE_AT + PLANE_BYTES
FINE_BYTES = COARSE_BYTES + PLANE_BYTES
