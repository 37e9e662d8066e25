"""Everything that would change with another model: its identity, shapes and calibrations.

It imports no torch. After changing the model or a prompt, rename the affected methods in
concepts/methods.py and run `python -m shotsift.concepts.build`.
"""

from shotsift.v1.records_pb2 import Calibration, Network

MODEL_NAME = "google/siglip2-base-patch16-224"
REVISION = "75de2d55ec2d0b4efc50b3e9ad70dba96a7b2fa2"
FILES, DOWNLOAD_SIZE = ("model.safetensors", "tokenizer.model"), "1.5 GB"
# What ModelFiles.identity returns for these weights. Banks and indexes record it.
MODEL = f"{MODEL_NAME}@43114cae857d1a5f"

# The segmenter sends square pictures of the size that the model takes.
PICTURE_SIDE, PATCH_SIDE = 224, 16
PATCHES = (PICTURE_SIDE // PATCH_SIDE) ** 2
EMBEDDING_WIDTH, HEADS, DEPTH = 768, 12, 12
MAX_TOKENS = 64
NORM_EPSILON = 1e-6
# The pooling head was trained on averages of many values, which are shorter than a single one.
LONE_VALUE_SCALE = 0.6

PLAIN_PROMPTS = ("a photo of a {name}", "{name}", "there is a {name} in the scene")
# Plurals ask for the thing among others, which is how a patch shows it.
OBJECT_PROMPTS = (
    "the {name} is visible",
    "there are several {names} in the picture",
    "{names}, among other objects",
)
# Patch scoring: the whole frame's weight, the number of rivals, and their soft maximum's sharpness.
FRAME_SHARE, RIVALS, RIVAL_SHARPNESS = 0.3, 64, 60.0

# A phrase of up to so many words is put in a prompt. Its centred vector is scaled to this length.
PHRASE_PROMPT, PROMPTED_WORDS, PHRASE_LENGTH = "a photo of {name}", 3, 0.6
# The frame's weight in a phrase's score rises with the length of the centred embedding.
FRAME_SHARE_BY_LENGTH = (0.55, 0.7, 0.9), (0.3, 0.9, 2.2)
# The share of the frames' mean in a phrase's score, beside the best frame.
MEAN_SHARE = 0.5
# The share of the codes in the patches' score. The rest is a guess at that score.
CODES_SHARE = 0.65
# The guess is linear in the sum of concepts, the frame's score, the sum of the weights of the
# concepts that are on patches, the embedding's length up to GUESS_LENGTHS, and 1.
GUESS, GUESS_WITHOUT_CONCEPTS = (0.6, 0.3, 0.038, -0.14, 0.009), (0, 0.9, 0, -0.162, 0.024)
GUESS_LENGTHS = 0.45, 0.9

# A calibration turns a raw score into a confidence, which is 0.5 at its midpoint.
# A longer vector scores higher on anything. So a concept's midpoint is linear in its vector's
# length: these are each method's constant and slope. They were chosen on moving video, except that
# the small slope for objects follows labelled photographs.
OBJECT_MIDPOINT, ACTION_MIDPOINT, FRAME_MIDPOINT = (-0.027, 0.15), (-0.1, 0.4), (0, 0.222)
SPREAD_BY_LENGTH, USUAL_LENGTH = 0.022, 0.39
# The fewer frames a shot has, the fewer patches can score high by chance. So a concept on patches
# gains these log-odds in a shot of so many frames.
GAIN_BY_FRAMES = {1: 3.0, 2: 1.0, 3: 1.0}
# A phrase matches from a level times the sum of its frame's weight and PATCHES_SCALE, less the
# offset. The level falls with the length of the centred embedding.
MATCH_LEVEL_BY_LENGTH = (0.45, 0.6, 0.75, 0.9), (0.1, 0.073, 0.052, 0.046)
PATCHES_SCALE, PHRASE_OFFSET, PHRASE_SPREAD = 0.8, 0.05, 0.012
# Past this cosine to some kind of nonsense, the level rises this steeply.
NONSENSE_FROM_COSINE, NONSENSE_PENALTY = 0.38, 0.45
# For a phrase in an index that has neither patch codes nor the built-in banks.
PHRASE_CALIBRATION = Calibration(midpoint=0.14, spread=0.035)
# Unrelated frames have a cosine of about 0.55. From this one, half are of the same subject.
EXAMPLE_MIDPOINT, EXAMPLE_SPREAD = 0.84, 0.04
# The broadest words lie near the centre of all words, so even a clear case of one scores low.
BROAD_SPREAD = 0.007
BROAD_MIDPOINTS = {
    "person": -0.044,
    "man": -0.033,
    "woman": -0.028,
    "child": -0.022,
    "animal": -0.035,
    "vehicle": -0.03,
    "food": -0.03,
    "building": -0.03,
    "outdoors": 0.025,
    "indoors": 0.038,
    "daytime": 0.035,
    "nighttime": 0.045,
}

# Above this cosine, two shots of the same length are airings of the same footage.
REPEAT_COSINE = 0.96
# From this cosine between their names, a concept serves a keyword as well as a phrase does.
MIN_SIMILARITY = 0.8
# The least such cosine for a keyword that would otherwise be dropped.
FALLBACK_SIMILARITY = 0.5
# Another sense of a word must fit its context better than the usual one by this cosine.
SENSE_MARGIN = 0.03

# The classifier of the optional imagenet1000 bank.
IMAGENET_NAME, IMAGENET_DOWNLOAD_SIZE = "timm/resnet50.a1_in1k", "0.1 GB"
IMAGENET_REVISION = "767268603ca0cb0bfe326fa87277f19c419566ef"
IMAGENET_CALIBRATION = Calibration(midpoint=-4.4, spread=1.8)
IMAGENET_NETWORK = Network(
    library="timm",
    architecture="resnet50",
    side=224,
    mean=[0.485, 0.456, 0.406],
    deviation=[0.229, 0.224, 0.225],
)

# The vision-language model that takes a second look at a frame.
LOOK_NAME, LOOK_DOWNLOAD_SIZE = "HuggingFaceTB/SmolVLM2-500M-Video-Instruct", "2 GB"
LOOK_REVISION = "4cde9d208e19519c36917aa170fffc7e381aa0ad"
LOOK_FILES = ("tokenizer.json", "model.safetensors")
LOOK_QUESTION = "Does this image show: {text}? Answer yes or no."
# Its image tower has the shape of the first model's. Each square of 4 by 4 patches is one token.
LOOK_SIDE, LOOK_PATCHES_A_SIDE = 512, 4
LOOK_DEPTH, LOOK_HEAD_WIDTH, LOOK_NORM_EPSILON, LOOK_ROTARY_BASE = 32, 64, 1e-5, 100_000
# After a look, a term's log-odds are these weights times the first log-odds and the look's, plus
# the bias.
LOOK_FIRST_WEIGHT, LOOK_WEIGHT, LOOK_BIAS = 0.5, 0.7, -1.2
# From this first confidence, a standing query's shot gets a look, which may make it a match.
LOOK_FROM_CONFIDENCE = 0.3

# For a crop's likeness to a frame's best two patches, and what that usually is where it is absent.
CROP_CALIBRATION, CROP_ABSENT = Calibration(midpoint=11, spread=0.8), 4.3
# How far even a faint logo's patches lie from their frame's. A blank crop gets no more of a lift.
CROP_LEAST_CONTRAST = 0.35
# How a concept's high scores from codes differ from the extractor's. The best of several coarse
# records gains from their noise, and each frame that has no record might have been the best.
COARSE_CODE_GAIN, UNCODED_FRAME_LOSS = 0.0022, 0.001

# The speech models take mono sound at this rate. `speech/facts.py` says which models they are.
SAMPLE_RATE = 16_000
