"""RigWorks documents, translated into the tables of a scene file."""
