"""What an operator can set. Each field is read from the variable GAPWEIGHT_<NAME>."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, SecretStr, field_validator, model_validator
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict

from gapweight.schemas.kinds import KINDS
from gapweight.schemas.limits import DEFAULT_LIMITS, Limits


class Settings(BaseSettings):
    """The table in docs/operations.md describes each field, and a test holds it to these."""

    model_config = SettingsConfigDict(
        env_prefix="GAPWEIGHT_", frozen=True, allow_inf_nan=False, hide_input_in_errors=True
    )

    host: str = Field(default="127.0.0.1", min_length=1)
    port: int = Field(default=8000, ge=0, le=65535)
    workers: int = Field(default=1, ge=1)
    threads: int = Field(default=2, ge=1)
    queue: int = Field(default=64, ge=0)
    deadline: float = Field(default=60, gt=0, le=86_400)
    transfer_timeout: float = Field(default=30, gt=0, le=86_400)
    drain: int = Field(default=1, ge=0)
    warm: Annotated[tuple[str, ...], NoDecode] = KINDS
    api_key: SecretStr | None = None
    log_level: Literal["info", "warning", "error"] = "info"

    max_body: float = Field(default=256e6, ge=1)
    max_held: float = Field(default=1e9, ge=1)
    max_batch: int = Field(default=DEFAULT_LIMITS.batch_length, ge=1)
    max_reply: float = Field(default=DEFAULT_LIMITS.reply, ge=1)
    max_work: float = Field(default=DEFAULT_LIMITS.work, ge=1)
    max_memory: float = Field(default=DEFAULT_LIMITS.memory, ge=1)

    @property
    def limits(self) -> Limits:
        return Limits(self.max_work, self.max_memory, self.max_reply, self.max_batch)

    @field_validator("warm", mode="before")
    @classmethod
    def _kinds(cls, value: Any) -> Any:
        if isinstance(value, str):
            value = {"all": KINDS, "none": ()}.get(value, value.replace(" ", "").split(","))
        if not set(value) <= set(KINDS):
            raise ValueError(f"must be all, none, or some of {','.join(KINDS)}")
        return value

    @field_validator("api_key")
    @classmethod
    def _sendable(cls, key: SecretStr | None) -> SecretStr | None:
        """An empty key is most often a secret that failed to load, and must not open the door."""
        if key is None:
            return None
        text = key.get_secret_value().strip()  # A secret made by `echo` ends in a newline.
        if not (text and text.isascii() and text.isprintable()):
            raise ValueError("must be printable ASCII and not empty; unset it to need no key")
        return SecretStr(text)

    @model_validator(mode="after")
    def _room_for_a_body(self) -> Self:
        if self.max_held < self.max_body:
            raise ValueError("GAPWEIGHT_MAX_HELD must be at least GAPWEIGHT_MAX_BODY")
        return self
