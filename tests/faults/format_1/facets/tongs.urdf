<robot name="tongs">
  <link name="base"/>
  <link name="left">
    <inertial><mass value="0.1"/><inertia ixx="0.0001" iyy="0.0001" izz="0.0001" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0" rpy="0 0 0"/><geometry><box size="0.01 0.08 0.08"/></geometry></collision>
  </link>
  <joint name="left" type="prismatic">
    <parent link="base"/><child link="left"/><origin xyz="0.0362 0 0"/><axis xyz="-1 0 0"/><limit lower="-0.01" upper="0.01" effort="20" velocity="1"/>
  </joint>
  <link name="right">
    <inertial><mass value="0.1"/><inertia ixx="0.0001" iyy="0.0001" izz="0.0001" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0" rpy="0 0 0"/><geometry><box size="0.01 0.08 0.08"/></geometry></collision>
  </link>
  <joint name="right" type="prismatic">
    <parent link="base"/><child link="right"/><origin xyz="-0.0362 0 0"/><axis xyz="1 0 0"/><limit lower="-0.01" upper="0.01" effort="20" velocity="1"/>
  </joint>
</robot>
