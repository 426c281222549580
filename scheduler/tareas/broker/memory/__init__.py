"""The broker of a machine without Redis: the few commands that Celery needs of one, served by `tareas up`.

It speaks Redis's protocol so that every process has one way to reach a broker, and it keeps nothing on disk.
"""
