"""Cell centres from images: networks, belief maps, peaks, training and scoring."""
