"""The fields that are read of each kind of Redfish resource."""

from monster.sources.bmc.fields import (
    Flag,
    Link,
    Many,
    Message,
    Number,
    Payload,
    Resource,
    Text,
    at,
    link,
    many,
)


class Reference(Payload):
    path: Link = link()


class Page(Resource):
    next_page: Link = at("Members@odata.nextLink")
    count: Number = at("Members@odata.count")
    members: Many[Reference] = many("Members")


class Root(Resource):
    vendor: Text = None
    dell_tag: Text = at("Oem", "Dell", "ServiceTag")
    systems: Link = link("Systems")
    chassis: Link = link("Chassis")
    managers: Link = link("Managers")
    event_service: Link = link("EventService")
    expands: Flag = at("ProtocolFeaturesSupported", "ExpandQuery", "NoLinks")


class EventService(Resource):
    server_sent_event_uri: Link = None


class SystemState(Resource):
    manufacturer: Text = None
    model: Text = None
    sku: Text = at("SKU")
    serial_number: Text = None
    bios_version: Text = None
    power_state: Text = None
    health: Text = at("Status", "Health")


class ComputerSystem(SystemState):
    id: Text = None
    system_type: Text = None
    host_name: Text = None
    log_services: Link = link("LogServices")
    chassis: Many[Reference] = many("Links", "Chassis")
    managers: Many[Reference] = many("Links", "ManagedBy")


class Manager(Resource):
    model: Text = None
    firmware_version: Text = None
    date_time: Text = None
    log_services: Link = link("LogServices")


class Chassis(Resource):
    chassis_type: Text = None
    power: Link = link("Power")
    thermal: Link = link("Thermal")
    sensors: Link = link("Sensors")
    environment_metrics: Link = link("EnvironmentMetrics")
    thermal_subsystem: Link = link("ThermalSubsystem")
    systems: Many[Reference] = many("Links", "ComputerSystems")
    contained_by: Link = link("Links", "ContainedBy")


class Probe(Payload):
    """What the entries of Power and Thermal have in common."""

    name: Text = None
    physical_context: Text = None
    state: Text = at("Status", "State")


class PowerControl(Probe):
    power_consumed_watts: Number = None


class Power(Resource):
    controls: Many[PowerControl] = many("PowerControl")
    fujitsu_watts: Number = at("Oem", "ts_fujitsu", "ChassisPowerConsumption", "CurrentPowerConsumptionW")
    inspur_watts: Number = at("Oem", "Public", "TotalPower")
    inspur_cpu_watts: Number = at("Oem", "Public", "CurrentCPUPowerWatts")
    inspur_memory_watts: Number = at("Oem", "Public", "CurrentMemoryPowerWatts")


class Temperature(Probe):
    reading_celsius: Number = None


class Fan(Payload):
    name: Text = None
    state: Text = at("Status", "State")
    reading: Number = None
    reading_units: Text = None
    # iLO 4's names for the same.
    fan_name: Text = None
    current_reading: Number = None
    units: Text = None


class Thermal(Resource):
    temperatures: Many[Temperature] = many("Temperatures")
    fans: Many[Fan] = many("Fans")


class SingleSensor(Resource):
    path: Link = link()
    id: Text = None
    reading: Number = None
    reading_type: Text = None
    reading_units: Text = None
    state: Text = at("Status", "State")


class ExpandedSensors(Resource):
    next_page: Link = at("Members@odata.nextLink")
    members: Many[SingleSensor] = many("Members")


class Excerpt(Payload):
    """A sensor as another resource quotes it."""

    data_source_uri: Link = None
    device_name: Text = None
    physical_context: Text = None
    reading: Number = None
    rpm: Number = at("SpeedRPM")


class EnvironmentMetrics(Resource):
    # Each of these three is one object, or missing.
    watts: Many[Excerpt] = many("PowerWatts")
    joules: Many[Excerpt] = many("EnergyJoules")
    kwh: Many[Excerpt] = many("EnergykWh")
    fans: Many[Excerpt] = many("FanSpeedsPercent")


class ThermalSubsystem(Resource):
    thermal_metrics: Link = link("ThermalMetrics")
    fans: Link = link("Fans")


class ThermalMetrics(Resource):
    temperatures: Many[Excerpt] = many("TemperatureReadingsCelsius")
    intake: Number = at("TemperatureSummaryCelsius", "Intake", "Reading")


class SingleFan(Resource):
    id: Text = None
    name: Text = None
    state: Text = at("Status", "State")
    percent: Number = at("SpeedPercent", "Reading")
    rpm: Number = at("SpeedPercent", "SpeedRPM")


class ExpandedFans(Resource):
    next_page: Link = at("Members@odata.nextLink")
    members: Many[SingleFan] = many("Members")


class LogService(Resource):
    log_entry_type: Text = None
    entries: Link = link("Entries")


class LogEntry(Resource):
    path: Link = link()
    id: Text = None
    created: Text = None
    event_timestamp: Text = None
    severity: Text = None
    message: Message = None
    message_id: Text = None
    origin: Link = link("Links", "OriginOfCondition")


class LogPage(Resource):
    next_page: Link = at("Members@odata.nextLink")
    count: Number = at("Members@odata.count")
    members: Many[LogEntry] = many("Members")


class MetricValue(Payload):
    metric_id: Text = None
    metric_property: Text = None
    metric_value: Number = None
    timestamp: Text = None
    context: Text = at("Oem", "Dell", "ContextID")
    device: Text = at("Oem", "Dell", "FQDD")


class MetricReport(Resource):
    path: Link = link()
    timestamp: Text = None
    values: Many[MetricValue] = many("MetricValues")
