"""The API over an index in this process. gRPC, the page and the command line all call it."""

from shotsift.api.calls.alerts import AlertCalls
from shotsift.api.calls.browse import BrowseCalls
from shotsift.api.calls.concepts import ConceptCalls
from shotsift.api.calls.export import ExportCalls
from shotsift.api.calls.intake import IntakeCalls
from shotsift.api.calls.search import SearchCalls


class QueryService(SearchCalls, BrowseCalls, ExportCalls, ConceptCalls, AlertCalls, IntakeCalls):
    """It is safe to share between threads. The code for video is imported on first use."""
