<robot name="cart">
  <link name="base">
    <inertial><mass value="2"/><inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0" rpy="0 0 0"/><geometry><box size="0.2 0.1 0.03"/></geometry></collision>
    <collision><origin xyz="-0.12 0 -0.03" rpy="0.3 0.2 0"/><geometry><sphere radius="0.02"/></geometry></collision>
  </link>
  <link name="left">
    <inertial><mass value="0.1"/><inertia ixx="0.0001" iyy="0.0001" izz="0.0001" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0" rpy="1.5707963 0.19 0"/><geometry><cylinder radius="0.05" length="0.02"/></geometry></collision>
  </link>
  <joint name="left" type="continuous">
    <parent link="base"/><child link="left"/><origin xyz="0.06 0.08 0"/><axis xyz="0 1 0"/>
  </joint>
  <link name="right">
    <inertial><mass value="0.1"/><inertia ixx="0.0001" iyy="0.0001" izz="0.0001" ixy="0" ixz="0" iyz="0"/></inertial>
    <collision><origin xyz="0 0 0" rpy="1.5707963 0.19 0"/><geometry><cylinder radius="0.05" length="0.02"/></geometry></collision>
  </link>
  <joint name="right" type="continuous">
    <parent link="base"/><child link="right"/><origin xyz="0.06 -0.08 0"/><axis xyz="0 1 0"/>
  </joint>
</robot>
