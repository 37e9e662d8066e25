"""The pictures behind the shots: kept frames, recordings, clips and exports."""
