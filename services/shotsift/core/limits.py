"""Stated limits, past which input is refused before any work is done, and defaults."""

MAX_QUERY_CHARACTERS = 2_000
MAX_QUERY_DEPTH = 32
MAX_QUERY_TERMS = 64
# In said:"a b"~N: the greatest N. And the words and letters of a name that is sought tolerantly.
MAX_WORDS_APART = 50
MAX_TOLERANT_WORDS, MAX_TOLERANT_LETTERS = 6, 60
MAX_RESULTS = 10_000
DEFAULT_RESULTS = 20
# NIST takes and measures this many shots for each topic.
RUN_DEPTH = 1_000
MAX_PICTURE_PIXELS = 8192 * 4608
MAX_PICTURE_BYTES = 20 * 2**20
MAX_FRAMES_PER_SHOT = 10
# The frames that on-screen text is read from.
MAX_SCREEN_PIXELS = 1280 * 720
MAX_SCREEN_BYTES_PER_SHOT = 2_900_000
MAX_SCREEN_LINES_PER_SHOT = 200
MAX_BANK_CONCEPTS = 30_000
MAX_NAME_CHARACTERS = 200
# Seconds since 1970, from about the year 1020 to 8300, which leaves room to add a shot's start.
AIR_SECONDS = range(-30 * 10**9, 200 * 10**9)
# For topics files, shot lists, playlists and settings.
MAX_TEXT_FILE_BYTES = 64 * 2**20

# The first of each is the default.
FUSIONS = ("weighted-product", "product", "weighted-sum", "sum")
WEIGHTS = ("index", "coco")
ORDERS = ("score", "newest", "oldest")
PICTURE_AS = ("auto", "whole", "crop")
# What a bulk export can hold.
DATA_PARTS = ("scores", "embeddings", "text")
DEFAULT_SEGMENT_SHOTS = 1024
MAX_EXAMPLES = 1_000
MAX_EXAMPLE_PICTURES = 16
MAX_STORIES_A_PAGE = 200
MAX_SAVED_QUERIES = 10_000
MAX_WITHIN_SECONDS = 3_600
DEFAULT_WITHIN_SECONDS = 30
# Shots that one search or airtime count may show the vision-language model, and terms for each.
MAX_SECOND_LOOKS, MAX_LOOK_TERMS = 100, 8
# `--speech auto` leaves out what is this near a caption, as captions lag and lead speech.
NEAR_CAPTION_SECONDS = 10
# From this confidence a shot counts as a match.
GOOD_MATCH = 0.5
# Room for the largest picture in base64.
MAX_REQUEST_BYTES = 32 * 2**20
# A parsed field takes far more than the two bytes that it may be sent in.
MAX_REQUEST_FIELDS = 100_000
# Room to decode the largest picture in the costliest format.
MAX_REQUEST_MEMORY_BYTES = 1536 * 2**20
# Each request has this much to itself. What it needs beyond that comes from the shared memory.
OWN_MEMORY_BYTES = 16 * 2**20
SHARED_MEMORY_BYTES = 2048 * 2**20
MEMORY_WAIT_SECONDS = 5
DEFAULT_HTTP_PORT = 8750
DEFAULT_PORT = 50051
# An XMLTV file once it is unpacked, and what one index holds of such guides.
MAX_GUIDE_BYTES = 2**30
MAX_GUIDE_PROGRAMMES, MAX_GUIDE_CHANNELS = 4_000_000, 20_000
