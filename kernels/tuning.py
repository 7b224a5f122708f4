import os
def T(name, default):
    return type(default)(os.environ.get("T_" + name, default))
