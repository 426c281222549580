"""What beat, workers, Flower and the web server share as processes: the broker, logs and start-up."""
