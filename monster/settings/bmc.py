"""Declares the settings of [bmc]."""

from typing import Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator

from monster.settings.section import Interval, Section, UserPath


class BmcAccess(Section):
    """How to reach some BMCs."""

    user: str | None = None
    """The BMC account, which needs only the right to read. BMCs are polled once this is set."""
    password: SecretStr | None = None
    """Its password."""
    password_file: UserPath | None = None
    """A file that holds the password. It is read for every login."""
    authentication: Literal["session", "basic"] = "session"
    """Keep one login for each BMC, or send the password with every request."""
    ca_file: UserPath | None = None
    """The site's CA certificates for BMCs. Default: the system's."""
    verify: bool = True
    """Turn this off to send the password to whatever answers at a BMC's address."""
    old_tls: bool = False
    """Also accept the old ciphers and TLS versions that some BMCs need."""
    telemetry: bool = False
    """Also store the metric reports that a BMC pushes, where it offers them."""

    @field_validator("user", "password", mode="before")
    @classmethod
    def _take_digits_as_text(cls, value: object) -> object:
        if isinstance(value, bool | float):
            raise ValueError("put quotation marks around it")
        return str(value) if isinstance(value, int) else value

    @field_validator("user")
    @classmethod
    def _check_user(cls, user: str | None) -> str | None:
        if user is not None and not (user and user.isprintable()):
            raise ValueError("give the account's name, in printable characters, or leave the setting out")
        return user

    @model_validator(mode="after")
    def _check_one_password(self) -> Self:
        if self.password is not None and self.password_file is not None:
            raise ValueError("set only one of password and password_file")
        return self


class BmcGroup(BmcAccess):
    """Gives some nodes their own account or other access. What it leaves out is as in [bmc]."""

    nodes: str = Field(min_length=1)
    """A host list, such as 'gpu-[1-8]'."""


class BmcSettings(BmcAccess):
    interval: Interval = 60
    """Seconds between polls of the BMCs."""
    log_interval: Interval = 300
    """Seconds between reads of a BMC's event log. A change of health has it read at once."""
    timeout: float = Field(30, gt=0, le=3600)
    """Seconds that one request may take."""
    nodes: str | None = Field(None, min_length=1)
    """A host list: this collector's part of the fleet. Default: every mapped node."""
    pins_file: UserPath | None = None
    """Where `monster bmc check --trust` keeps certificates. Default: bmc/pins in the data directory."""
    groups: tuple[BmcGroup, ...] = ()
    """Nodes with their own account or other access. The first group that lists a node counts."""

    @property
    def is_on(self) -> bool:
        """Whether any BMC is to be polled."""
        return any(each.user for each in (self, *self.groups))

    def access(self, group: BmcGroup | None = None) -> BmcAccess:
        """Gives the access of a group's nodes, or of the nodes in no group."""
        values = {name: getattr(self, name) for name in BmcAccess.model_fields}
        if group is not None:
            given = group.model_fields_set - {"nodes"}
            # One account's password is never sent with another's name.
            if given & {"user", "password", "password_file"}:
                values |= {"password": None, "password_file": None}
            # A group that names its CA means it to be used.
            if "ca_file" in given:
                values["verify"] = True
            values |= {name: getattr(group, name) for name in given}
        return BmcAccess(**values)
