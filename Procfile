beat: deploy/from-platform beat
worker: deploy/from-platform worker
web: deploy/from-platform web
flower: deploy/from-platform flower
