# Temporal does not start without this file. Pinion needs none of its settings changed.
{}
