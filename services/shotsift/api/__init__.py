"""The calls of the query service, and the gRPC and HTTP servers that offer them."""
