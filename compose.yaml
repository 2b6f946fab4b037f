services:
  playtell:
    build: .
    restart: unless-stopped
    ports:
      - "127.0.0.1:8000:8000"
    environment:
      PLAYTELL_DB: postgresql://playtell@database/playtell
      PGPASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
      PLAYTELL_WEBHOOK: ${PLAYTELL_WEBHOOK:-}
      PLAYTELL_WEBHOOK_SECRET: ${PLAYTELL_WEBHOOK_SECRET:-}
      PLAYTELL_WEBHOOK_HEADERS: ${PLAYTELL_WEBHOOK_HEADERS:-}
      PLAYTELL_DISCORD_WEBHOOK: ${PLAYTELL_DISCORD_WEBHOOK:-}
      PLAYTELL_SLACK_WEBHOOK: ${PLAYTELL_SLACK_WEBHOOK:-}
      PLAYTELL_IDENTIFIER_KEY: ${PLAYTELL_IDENTIFIER_KEY:-}
      FORWARDED_ALLOW_IPS: ${FORWARDED_ALLOW_IPS:-127.0.0.1}
    volumes:
      - playtell:/data
    depends_on:
      database:
        condition: service_healthy

  database:
    image: postgres:15  # The same as POSTGRES in the Dockerfile.
    restart: unless-stopped
    environment:
      POSTGRES_USER: playtell
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set POSTGRES_PASSWORD}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: ["CMD", "pg_isready", "--host=127.0.0.1", "--username=playtell"]
      interval: 5s
      retries: 12

volumes:
  playtell:
  database:
