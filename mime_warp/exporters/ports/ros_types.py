"""The fields of ROS 2's standard messages. A bag carries those of each type that it uses."""

TF, JOINT_STATE = "tf2_msgs/msg/TFMessage", "sensor_msgs/msg/JointState"
IMU, WRENCH = "sensor_msgs/msg/Imu", "geometry_msgs/msg/WrenchStamped"
RANGE, SCAN, CLOUD = "sensor_msgs/msg/Range", "sensor_msgs/msg/LaserScan", "sensor_msgs/msg/PointCloud2"
IMAGE, CAMERA_INFO = "sensor_msgs/msg/Image", "sensor_msgs/msg/CameraInfo"


def _each(type: str, names: str) -> list[str]:
    return [f"{type} {name}" for name in names.split()]


def _constants(names: str, first: int) -> list[str]:
    return [f"uint8 {name}={value}" for value, name in enumerate(names.split(), first)]


HEADER, VECTOR, QUATERNION = "std_msgs/Header header", "geometry_msgs/Vector3", "geometry_msgs/Quaternion"
FIELDS = {
    TF: ["geometry_msgs/TransformStamped[] transforms"],
    JOINT_STATE: [HEADER, "string[] name", *_each("float64[]", "position velocity effort")],
    IMU: [
        HEADER,
        f"{QUATERNION} orientation",
        "float64[9] orientation_covariance",
        f"{VECTOR} angular_velocity",
        "float64[9] angular_velocity_covariance",
        f"{VECTOR} linear_acceleration",
        "float64[9] linear_acceleration_covariance",
    ],
    WRENCH: [HEADER, "geometry_msgs/Wrench wrench"],
    RANGE: [
        *_constants("ULTRASOUND INFRARED", 0),
        HEADER,
        "uint8 radiation_type",
        *_each("float32", "field_of_view min_range max_range range variance"),
    ],
    SCAN: [
        HEADER,
        *_each("float32", "angle_min angle_max angle_increment time_increment scan_time range_min range_max"),
        *_each("float32[]", "ranges intensities"),
    ],
    CLOUD: [
        HEADER,
        *_each("uint32", "height width"),
        "sensor_msgs/PointField[] fields",
        "bool is_bigendian",
        *_each("uint32", "point_step row_step"),
        "uint8[] data",
        "bool is_dense",
    ],
    IMAGE: [
        HEADER,
        *_each("uint32", "height width"),
        "string encoding",
        "uint8 is_bigendian",
        "uint32 step",
        "uint8[] data",
    ],
    CAMERA_INFO: [
        HEADER,
        *_each("uint32", "height width"),
        "string distortion_model",
        "float64[] d",
        *_each("float64[9]", "k r"),
        "float64[12] p",
        *_each("uint32", "binning_x binning_y"),
        "sensor_msgs/RegionOfInterest roi",
    ],
    "sensor_msgs/PointField": [
        *_constants("INT8 UINT8 INT16 UINT16 INT32 UINT32 FLOAT32 FLOAT64", 1),
        "string name",
        "uint32 offset",
        "uint8 datatype",
        "uint32 count",
    ],
    "sensor_msgs/RegionOfInterest": [*_each("uint32", "x_offset y_offset height width"), "bool do_rectify"],
    "geometry_msgs/TransformStamped": [HEADER, "string child_frame_id", "geometry_msgs/Transform transform"],
    "geometry_msgs/Transform": [f"{VECTOR} translation", f"{QUATERNION} rotation"],
    "geometry_msgs/Wrench": _each(VECTOR, "force torque"),
    VECTOR: _each("float64", "x y z"),
    QUATERNION: _each("float64", "x y z w"),
    "std_msgs/Header": ["builtin_interfaces/Time stamp", "string frame_id"],
    "builtin_interfaces/Time": ["int32 sec", "uint32 nanosec"],
}


def definition(name: str) -> str:
    """A type's fields, and then those of every type within it, as rosbag2 joins them."""
    types = [name]
    for each in types:
        within = dict.fromkeys(field.split()[0].removesuffix("[]") for field in FIELDS[each])
        types += [other for other in within if other in FIELDS and other not in types]
    texts = ["".join(f"{field}\n" for field in FIELDS[each]) for each in types]
    return texts[0] + "".join(
        f"{'=' * 80}\nMSG: {n}\n{text}" for n, text in zip(types[1:], texts[1:], strict=True)
    )
