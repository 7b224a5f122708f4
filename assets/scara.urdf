<?xml version="1.0"?>
<!-- A small SCARA arm with a parallel gripper. It reaches 0.3 m, and its finger tips are 0.1 m up at zero. -->
<robot name="scara">
  <material name="white"><color rgba="0.88 0.89 0.9 1"/></material>
  <material name="orange"><color rgba="0.95 0.5 0.2 1"/></material>
  <material name="steel"><color rgba="0.35 0.38 0.43 1"/></material>

  <link name="base">
    <inertial>
      <origin xyz="0 0 0.09"/>
      <mass value="3"/>
      <inertia ixx="0.011" iyy="0.011" izz="0.0025" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.01"/><geometry><cylinder radius="0.06" length="0.02"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0 0 0.01"/><geometry><cylinder radius="0.06" length="0.02"/></geometry></collision>
    <visual><origin xyz="0 0 0.13"/><geometry><cylinder radius="0.035" length="0.22"/></geometry><material name="white"/></visual>
    <collision><origin xyz="0 0 0.13"/><geometry><cylinder radius="0.035" length="0.22"/></geometry></collision>
  </link>
  <link name="upper_arm">
    <inertial>
      <origin xyz="0.07 0 0.02"/>
      <mass value="0.8"/>
      <inertia ixx="0.00027" iyy="0.0028" izz="0.0028" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.02"/><geometry><cylinder radius="0.035" length="0.04"/></geometry><material name="orange"/></visual>
    <collision><origin xyz="0 0 0.02"/><geometry><cylinder radius="0.035" length="0.04"/></geometry></collision>
    <visual><origin xyz="0.075 0 0.02"/><geometry><box size="0.15 0.045 0.03"/></geometry><material name="white"/></visual>
    <collision><origin xyz="0.075 0 0.02"/><geometry><box size="0.15 0.045 0.03"/></geometry></collision>
    <visual><origin xyz="0.15 0 0.02"/><geometry><cylinder radius="0.028" length="0.04"/></geometry><material name="orange"/></visual>
    <collision><origin xyz="0.15 0 0.02"/><geometry><cylinder radius="0.028" length="0.04"/></geometry></collision>
  </link>
  <link name="forearm">
    <inertial>
      <origin xyz="0.07 0 0.018"/>
      <mass value="0.6"/>
      <inertia ixx="0.00014" iyy="0.0021" izz="0.0021" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.018"/><geometry><cylinder radius="0.028" length="0.036"/></geometry><material name="orange"/></visual>
    <collision><origin xyz="0 0 0.018"/><geometry><cylinder radius="0.028" length="0.036"/></geometry></collision>
    <visual><origin xyz="0.075 0 0.018"/><geometry><box size="0.15 0.036 0.026"/></geometry><material name="white"/></visual>
    <collision><origin xyz="0.075 0 0.018"/><geometry><box size="0.15 0.036 0.026"/></geometry></collision>
    <visual><origin xyz="0.15 0 0.018"/><geometry><cylinder radius="0.022" length="0.036"/></geometry><material name="orange"/></visual>
    <collision><origin xyz="0.15 0 0.018"/><geometry><cylinder radius="0.022" length="0.036"/></geometry></collision>
  </link>
  <link name="quill">
    <inertial>
      <origin xyz="0 0 0"/>
      <mass value="0.15"/>
      <inertia ixx="0.00061" iyy="0.00061" izz="4.9e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 0.02"/><geometry><cylinder radius="0.007" length="0.24"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0 0 0.02"/><geometry><cylinder radius="0.007" length="0.24"/></geometry></collision>
  </link>
  <link name="hand">
    <inertial>
      <origin xyz="0 0 -0.01"/>
      <mass value="0.2"/>
      <inertia ixx="0.00014" iyy="2.7e-05" izz="0.00016" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0 -0.01"/><geometry><box size="0.035 0.09 0.02"/></geometry><material name="orange"/></visual>
    <collision><origin xyz="0 0 -0.01"/><geometry><box size="0.035 0.09 0.02"/></geometry></collision>
  </link>
  <link name="left_finger">
    <inertial>
      <origin xyz="0 0.004 -0.03"/>
      <mass value="0.03"/>
      <inertia ixx="9.16e-06" iyy="1.056e-05" izz="1.72e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 0.004 -0.03"/><geometry><box size="0.025 0.008 0.06"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0 0.004 -0.03"/><geometry><box size="0.025 0.008 0.06"/></geometry></collision>
  </link>
  <link name="right_finger">
    <inertial>
      <origin xyz="0 -0.004 -0.03"/>
      <mass value="0.03"/>
      <inertia ixx="9.16e-06" iyy="1.056e-05" izz="1.72e-06" ixy="0" ixz="0" iyz="0"/>
    </inertial>
    <visual><origin xyz="0 -0.004 -0.03"/><geometry><box size="0.025 0.008 0.06"/></geometry><material name="steel"/></visual>
    <collision><origin xyz="0 -0.004 -0.03"/><geometry><box size="0.025 0.008 0.06"/></geometry></collision>
  </link>

  <joint name="shoulder" type="revolute">
    <parent link="base"/>
    <child link="upper_arm"/>
    <origin xyz="0 0 0.24"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.6" upper="2.6" effort="10" velocity="3"/>
  </joint>
  <joint name="elbow" type="revolute">
    <parent link="upper_arm"/>
    <child link="forearm"/>
    <origin xyz="0.15 0 0.04"/>
    <axis xyz="0 0 1"/>
    <limit lower="-2.5" upper="2.5" effort="6" velocity="3"/>
  </joint>
  <joint name="lift" type="prismatic">
    <parent link="forearm"/>
    <child link="quill"/>
    <origin xyz="0.15 0 0"/>
    <axis xyz="0 0 1"/>
    <limit lower="-0.1" upper="0.02" effort="40" velocity="0.4"/>
  </joint>
  <joint name="wrist" type="revolute">
    <parent link="quill"/>
    <child link="hand"/>
    <origin xyz="0 0 -0.1"/>
    <axis xyz="0 0 1"/>
    <limit lower="-6.3" upper="6.3" effort="1" velocity="6"/>
  </joint>
  <joint name="grip" type="prismatic">
    <parent link="hand"/>
    <child link="left_finger"/>
    <origin xyz="0 0 -0.02"/>
    <axis xyz="0 1 0"/>
    <limit lower="0" upper="0.036" effort="20" velocity="0.1"/>
    <dynamics friction="0.1"/>
  </joint>
  <joint name="grip_mirror" type="prismatic">
    <parent link="hand"/>
    <child link="right_finger"/>
    <origin xyz="0 0 -0.02"/>
    <axis xyz="0 -1 0"/>
    <limit lower="0" upper="0.036" effort="20" velocity="0.1"/>
    <dynamics friction="0.1"/>
    <mimic joint="grip"/>
  </joint>
</robot>
