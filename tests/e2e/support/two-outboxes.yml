outboxes:
  shop:
    database: ${DATABASE_URL}
    redis: ${REDIS_URL}
    environment: production
  billing:
    database: ${DATABASE_URL}_missing
    redis: ${REDIS_URL}
    environment: staging
